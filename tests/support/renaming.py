"""The rename that the tests of VS Code, Neovim and the page all carry out: `res` becomes `results`."""

import time

REPORT = """def report(rows, reserve):
    res = []
    for row in rows:
        res.append(row.total)
    print(f"{len(res)} rows: {res}")
    return res + reserve


def other(res):
    return res
"""
RENAMED = REPORT.replace("res", "results", 6).replace("resultserve", "reserve")
SKIPPED = RENAMED.replace("results.append", "res.append")
TYPED = REPORT.replace("res =", "results =")
TOO_MANY_TABS = ["Tab"] * 12  # Seven are enough.


def in_quick_succession(press, keys):
    for key in keys:
        press(key)
        time.sleep(0.03)
