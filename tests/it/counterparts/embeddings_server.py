"""Serves all-MiniLM-L6-v2 as an OpenAI-compatible /embeddings endpoint on loopback.

Prints its address, then each request's texts as a line of JSON. Ends when standard input closes.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
settings = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
settings.padding = None
tokenizer = settings.compile()
session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def embed(text: str) -> list[float]:
    ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
    return [float(number) for number in session.run(None, inputs)[0][0].mean(axis=0)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        if self.path != "/v1/embeddings":
            self.send_error(404)
            return
        print(json.dumps(texts), flush=True)
        data = [{"index": index, "embedding": embed(text)} for index, text in enumerate(texts)]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
