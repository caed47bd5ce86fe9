"""A user's project in git."""

import subprocess

IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]


def git(*arguments):
    return subprocess.run(["git", *IDENTITY, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def commit():
    git("add", "-A")
    git("commit", "--allow-empty", "-m", "A change")


def start_repository(project):
    """Commits the project to main, and leaves the branch `change` checked out."""
    project.file(".gitignore", "reports/latest\nclone*\n__pycache__\n")
    git("init", "--initial-branch=main")
    commit()
    git("switch", "--create", "change")
