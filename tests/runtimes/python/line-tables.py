"""Prints a line for each code object of some modules: its first line, its line table in hexadecimal, and
then OFFSET:LINE for instructions, as Python itself decodes the table."""
import argparse
import dis
import sys
import types


def describe(code):
    if sys.version_info < (3, 10):
        table, places = code.co_lnotab, dis.findlinestarts(code)
    else:
        table = code.co_linetable
        places = [(at, line or 0) for start, end, line in code.co_lines() for at in range(start, end, 2)]
    print(code.co_firstlineno, table.hex(), *(f"{at}:{line}" for at, line in places))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            describe(constant)


with open(argparse.__file__, encoding="utf-8") as source:
    describe(compile(source.read(), "module", "exec"))

# Steps that do not fit one entry: far ahead, far back, and a long line.
describe(compile("for x in y:" + "\n" * 5000 + " z = " + "x + " * 200 + "x", "steps", "exec"))
