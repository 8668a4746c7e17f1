import unittest

from shop import total


class TotalTest(unittest.TestCase):
    def test_three_items_at_five_each(self):
        self.assertEqual(total(5, 3), 15)

    def test_no_items_cost_nothing(self):
        self.assertEqual(total(5, 0), 0)
