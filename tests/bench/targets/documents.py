"""Ordinary work for the standard library: JSON, parsing, regular expressions and compression."""
import argparse
import ast
import json
import re
import zlib


def exchange(round_number):
    orders = [{"id": round_number + i, "lines": [{"item": f"item-{j}", "price": j * 1.5}
                                                 for j in range(20)]} for i in range(200)]
    return json.loads(zlib.decompress(zlib.compress(json.dumps(orders).encode(), 1)))


def review(source):
    words = re.findall(r"\w+", ast.unparse(ast.parse(source)))
    return sorted(set(words), key=len)


def main():
    with open(argparse.__file__) as file:
        source = file.read()
    for round_number in range(15):
        exchange(round_number)
        review(source)


main()
