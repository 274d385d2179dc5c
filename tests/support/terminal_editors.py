"""Real Vim and Emacs on a pseudo-terminal, with just the lines that `foretype setup` prints. Tests type real keys."""

import fcntl
import json
import os
import pty
import socket
import struct
import subprocess
import tempfile
import termios
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support.commands import wait_until
from support.editor import real_editor

ALT_RIGHT, ALT_DOWN, LEFT = "\x1b[1;3C", "\x1b[1;3B", "\x1bOD"
_MARK = "\x1b[24~"  # F12, which each editor counts, so that a test knows when the keys before it have been read


class TerminalEditor:
    def __init__(self, command, home):
        self._terminal, own_end = pty.openpty()
        fcntl.ioctl(own_end, termios.TIOCSWINSZ, struct.pack("4H", 24, 200, 0, 0))
        environment = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "HOME": str(home)}
        self._process = subprocess.Popen(
            command,
            stdin=own_end,
            stdout=own_end,
            stderr=own_end,
            env=environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(own_end)
        self.pid, self._marks, self.output = self._process.pid, 0, bytearray()
        self._reader = threading.Thread(target=self._keep_output)
        self._reader.start()

    def _keep_output(self):
        with suppress(OSError):
            while piece := os.read(self._terminal, 65536):
                self.output += piece

    def type(self, keys):
        self._marks += 1
        os.write(self._terminal, (keys + _MARK).encode())
        wait_until(lambda: self.marks() == self._marks)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        os.close(self._terminal)


class Vim(TerminalEditor):
    ASK, NEXT, PREVIOUS, UNDO = "\x07\\", "\x07]", "\x07[", "\x1c\x0eu"

    def __init__(self, setup, home):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(home / "socket"))
            listener.listen()
            listener.settimeout(60)
            own = f"""set nocompatible noswapfile backspace=2 expandtab shiftwidth=4 softtabstop=4 hidden
                filetype on
                let g:marks = 0
                inoremap <F12> <Cmd>let g:marks += 1<CR>
                nnoremap <F12> <Cmd>let g:marks += 1<CR>
                autocmd VimEnter * let g:test = ch_open('unix:{home}/socket')\n"""
            (home / "vimrc").write_bytes(own.encode() + setup)
            super().__init__([real_editor("vim"), "-u", home / "vimrc", "-i", "NONE", "-X"], home)
            self._socket = listener.accept()[0]
        self._socket.settimeout(60)
        self._replies = self._socket.makefile(encoding="utf-8")

    def evaluate(self, expression):
        self._socket.sendall(json.dumps(["expr", expression, -1]).encode())
        return json.loads(self._replies.readline())[1]

    def marks(self):
        return self.evaluate("g:marks")

    def edit(self, path, row, column):
        """Leaves the cursor in insert mode, after that many characters of the line."""
        self.evaluate(f"execute('edit ' . fnameescape({json.dumps(str(path), ensure_ascii=False)}))")
        self.type(f"\x1c\x0e{row + 1}G0i" + "\x1bOC" * column)

    def lines(self):
        """Gives the lines as the screen shows them."""
        rows = "map(range(1, 10), {_, row -> join(map(range(1, 80), {_, column -> screenstring(row, column)}), '')})"
        return [line.rstrip() for line in self.evaluate(f"[execute('redraw'), {rows}][1]") if line.rstrip() != "~"]

    def save(self):
        self.evaluate("execute('write')")

    def status(self):
        return self.evaluate("execute('Foretype')")

    def turn(self, *, is_on):
        self.evaluate(f"execute('Foretype {'on' if is_on else 'off'} python')")

    def errors(self):
        return self.evaluate("v:errmsg")

    def close(self):
        self._replies.close()
        self._socket.close()
        super().close()


_EMACS_LINES = """
(let ((text (buffer-string)))
  (dolist (overlay (overlays-in (point-min) (1+ (point-max))) (substring-no-properties text))
    (when-let* ((more (overlay-get overlay 'after-string)) (ghost (concat (overlay-get overlay 'display) more)))
      (setq text (concat (substring text 0 (1- (overlay-start overlay))) ghost
                         (substring text (1- (overlay-end overlay))))))))
"""


class Emacs(TerminalEditor):
    ASK, NEXT, PREVIOUS, UNDO = "\x03\t", "\x1bn", "\x1bp", "\x1f"

    def __init__(self, setup, home):
        self._home = home
        own = f"""
            (setq make-backup-files nil create-lockfiles nil python-indent-guess-indent-offset nil
                  marks 0 server-name "{home}/socket")
            ;; This key is not a command, so that it does not come between one command and the next.
            (define-key key-translation-map [f12]
                        (lambda (_) (run-at-time 0 nil (lambda () (setq marks (1+ marks)))) []))
            (server-start)"""
        (folder := home / ".emacs.d").mkdir()
        (folder / "init.el").write_bytes(setup + own.encode())
        no_compiler = "native-comp-jit-compilation nil native-comp-deferred-compilation nil"
        (folder / "early-init.el").write_text(f"(setq {no_compiler} inhibit-startup-screen t)")
        self._client = Path(program := real_editor("emacs")).with_name("emacsclient")
        super().__init__([program, "-nw", "--no-site-file"], home)
        wait_until((home / "socket").exists)

    def evaluate(self, form):
        """Gives the value as text, through a file, since `emacsclient` garbles long and wide text."""
        value = f'(format "%s" (with-current-buffer (window-buffer) {form}))'
        written = f"""(let* ((value {value}) (coding-system-for-write 'utf-8))
                          (write-region value nil "{self._home}/value" nil 0))"""
        command = [self._client, "--socket-name", self._home / "socket", "--eval", written]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=60)
        return (self._home / "value").read_text(errors="replace")

    def marks(self):
        return int(self.evaluate("marks"))

    def edit(self, path, row, column):
        self.evaluate(f"(find-file {json.dumps(str(path))})")
        self.type("\x0e" * row + "\x06" * column + " \x7f")  # Emacs asks only after a change.

    def lines(self):
        return [line.rstrip() for line in self.evaluate(_EMACS_LINES).splitlines()]

    def save(self):
        self.evaluate("(save-buffer)")

    def status(self):
        return self.evaluate("(foretype-status)")

    def turn(self, *, is_on):
        self.evaluate(f"(foretype-mode {1 if is_on else -1})")

    def errors(self):
        messages = self.evaluate('(with-current-buffer "*Messages*" (buffer-string))').splitlines()
        warnings = self.evaluate('(with-current-buffer (get-buffer-create "*Warnings*") (buffer-string))')
        return warnings + "\n".join(line for line in messages if "error" in line.lower())


@contextmanager
def terminal_editor(name, setup):
    with tempfile.TemporaryDirectory() as home:  # A socket's path must be short.
        editor = {"vim": Vim, "emacs": Emacs}[name](setup, Path(home))
        try:
            yield editor
        finally:
            editor.close()
