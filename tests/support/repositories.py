"""Makes folders of files, and real git repositories."""

import subprocess

_SETTINGS = ("user.name=Test", "user.email=test@example.com", "commit.gpgSign=false", "protocol.file.allow=always")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def git(root, *arguments):
    flags = [word for setting in _SETTINGS for word in ("-c", setting)]
    return subprocess.run(["git", *flags, *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


def repository(root, files, tracked=(), flags=()):
    """The files in `tracked` are committed, even if they are ignored."""
    write(root, files)
    git(root, "init", *flags)
    if tracked:
        git(root, "--literal-pathspecs", "add", "--force", *tracked)
        git(root, "commit", "--message", "Add files")
    return root
