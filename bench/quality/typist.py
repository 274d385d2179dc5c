#!/usr/bin/env python3
"""Types the code that a project gained between two versions, as a person would, and counts the keys saved.

usage: typist.py OLD NEW [--ending .py] [--lines 60] [--seed 1] [--patient] -- foretype lsp --server URL

OLD is the workspace, and is not changed. The typist goes from one added passage to the next, and from file to file. The
editor indents and closes brackets. A suggestion counts only if it comes before the next key, unless the typist is
--patient and waits for each. One that is right to its end is taken with one key, and any other is typed over.
"""

import argparse
import difflib
import json
import os
import queue
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

IN_A_WORD, BETWEEN_WORDS, NEW_LINE, NEW_PLACE = 0.15, 0.3, 0.6, 1.0  # seconds until the next key
CLOSERS = {"(": ")", "[": "]", "{": "}"}
LANGUAGES = {".py": "python", ".ts": "typescript", ".js": "javascript", ".go": "go", ".rs": "rust", ".java": "java"}


class Editor:
    def __init__(self, command, root):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.replies, self.count, self.lock = queue.Queue(), 0, threading.Lock()
        threading.Thread(target=self.read, daemon=True).start()
        folders = [{"uri": root.as_uri(), "name": root.name}]
        self.call(
            "initialize",
            {"processId": os.getpid(), "capabilities": {}, "rootUri": root.as_uri(), "workspaceFolders": folders},
            60,
        )
        self.send(method="initialized", params={})

    def send(self, **message):
        data = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self.lock:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
            self.process.stdin.flush()

    def read(self):
        while line := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(int(line.split(b":")[1])))
            if "method" not in message:
                self.replies.put(message)
            elif "id" in message:
                self.send(id=message["id"], result=None)

    def call(self, method, params, seconds):
        """Returns the reply, or None if it is late. A late request is cancelled, as the next key would cancel it."""
        self.count += 1
        self.send(id=self.count, method=method, params=params)
        end = time.monotonic() + seconds
        try:
            while (reply := self.replies.get(timeout=max(0, end - time.monotonic())))["id"] != self.count:
                pass
            return reply
        except queue.Empty:
            self.send(method="$/cancelRequest", params={"id": self.count})


def position(before):
    return {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode("utf-16-le")) // 2}


class File:
    def __init__(self, editor, path):
        self.editor, self.uri, self.version, self.text = editor, path.as_uri(), 1, path.read_text()
        document = {"uri": self.uri, "languageId": LANGUAGES[path.suffix], "version": 1, "text": self.text}
        editor.send(method="textDocument/didOpen", params={"textDocument": document})

    def replace(self, start, end, new):
        self.version += 1
        change = {"range": {"start": position(self.text[:start]), "end": position(self.text[:end])}, "text": new}
        self.text = self.text[:start] + new + self.text[end:]
        self.editor.send(
            method="textDocument/didChange",
            params={"textDocument": {"uri": self.uri, "version": self.version}, "contentChanges": [change]},
        )

    def place(self, cursor):
        return {"textDocument": {"uri": self.uri}, "position": position(self.text[:cursor])}


def passages(old, new, ending):
    """Yields the start of each run of added code: a path, the old row that it goes above, and its lines."""
    for path in sorted(old.rglob(f"*{ending}")):
        if (later := new / path.relative_to(old)).exists():
            rows = later.read_text().split("\n")
            for kind, row, _, start, end in difflib.SequenceMatcher(
                None, path.read_text().split("\n"), rows, False
            ).get_opcodes():
                lines = "\n".join(rows[start:end]).strip("\n").split("\n")[:6]
                text = "\n".join(lines)
                if (
                    kind == "insert"
                    and row > 5
                    and text.isascii()
                    and re.search(r"[(=]", text)
                    and not re.search(r'"""|/\*|^\s*(#|//|\*)', text, re.M)
                ):
                    yield path, row, lines


def type_passage(file, start, wanted, counts, patient):
    """Types `wanted`, which begins with a line break, at the offset `start`."""
    file.editor.send(method="foretype/cursor", params=file.place(start))
    time.sleep(NEW_PLACE)
    done, closers, ghost = 0, "", ""
    counts["chars"] += len(re.sub(r"\n[ \t]*", "\n", wanted))
    offer = None
    while done < len(wanted):
        cursor = start + done
        if offer:
            typed, covered, command = offer
            file.replace(cursor, cursor + covered, typed)
            closers, ghost = closers[covered:], ""
            if command:
                file.editor.send(id="accepted", method="workspace/executeCommand", params=command)
        else:
            typed = re.match(r"\n[ \t]*|.", wanted[done:])[0]
            ghost = ghost[len(typed) :] if ghost.startswith(typed) else ""
            if closers.startswith(typed):
                file.replace(cursor, cursor + 1, typed)
                closers = closers[1:]
            else:
                file.replace(cursor, cursor, typed + CLOSERS.get(typed, ""))
                closers = CLOSERS.get(typed, "") + closers
        done, counts["keys"] = done + len(typed), counts["keys"] + 1
        rest = wanted[done:]
        if not rest:
            break
        in_a_word = re.fullmatch(r"\w\w", wanted[done - 1 : done + 1])
        pause = NEW_LINE if re.fullmatch(r"\n\s*", typed) else IN_A_WORD if in_a_word else BETWEEN_WORDS
        began = time.monotonic()
        reply = file.editor.call(
            "textDocument/inlineCompletion",
            {**file.place(start + done), "context": {"triggerKind": 2}},
            60 if patient else pause,
        )
        counts["asked"], counts["late"], offer = counts["asked"] + 1, counts["late"] + (reply is None), None
        for item in (((reply or {}).get("result") or {}).get("items") or [])[:1]:
            text, span = item["insertText"], item["range"]
            assert span["start"] == position(file.text[: start + done]), "the range does not begin at the cursor"
            covered = span["end"]["character"] - span["start"]["character"]
            splits_a_word = re.fullmatch(r"\w\w", rest[len(text) - 1 : len(text) + 1])
            if rest.startswith(text) and not splits_a_word:
                offer = (text, covered, item.get("command")) if len(text) > 1 else None
                counts["right"] += bool(offer)
            elif text != ghost and not text.startswith(rest + "\n"):  # What lies beyond the passage is not judged.
                counts["wrong"] += 1
            ghost = text
        time.sleep(
            max(0, (NEW_LINE if pause == NEW_LINE else 0) - (time.monotonic() - began))
            if patient
            else max(0, pause - (time.monotonic() - began))
        )
    if closers:
        file.replace(start + done, start + done + len(closers), "")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--ending", default=".py", choices=LANGUAGES)
    parser.add_argument("--lines", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patient", action="store_true")
    split = sys.argv.index("--") if "--" in sys.argv else parser.error("name the language server's command after --")
    options = parser.parse_args(sys.argv[1:split])
    found, chosen = list(passages(options.old.resolve(), options.new, options.ending)), []
    random.Random(options.seed).shuffle(found)
    while found and sum(len(lines) for *_, lines in chosen) < options.lines:
        chosen.append(found.pop())
    editor, files, counts = Editor(sys.argv[split + 1 :], options.old.resolve()), {}, Counter()
    try:
        time.sleep(8)  # for reading the workspace
        for index, (path, row, lines) in enumerate(chosen):
            file = files[path] = files.get(path) or File(editor, path)
            row += sum(len(added) for other, above, added in chosen[:index] if other == path and above < row)
            type_passage(
                file, len("\n".join(file.text.split("\n")[:row])), "\n" + "\n".join(lines), counts, options.patient
            )
            counts["lines"] += len(lines)
    finally:
        editor.process.kill()
    shares = {
        "keys_saved": 1 - counts["keys"] / counts["chars"],
        "shown_right": counts["right"] / max(1, counts["right"] + counts["wrong"]),
        "wrong_a_line": counts["wrong"] / counts["lines"],
        "late_share": counts["late"] / counts["asked"],
    }
    print(json.dumps({**counts, **{name: round(share, 3) for name, share in shares.items()}}))


if __name__ == "__main__":
    main()
