def total(price, quantity):
    """The cost of an order: the price times the quantity."""
    return price + quantity
