"""Git repositories on this machine."""

import subprocess


def git(repository, *arguments):
    settings = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    done = subprocess.run(
        ["git", *settings, *arguments], cwd=repository, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()
