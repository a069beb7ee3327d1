"""`python -m inspect_tasks`, and the entry point of `inspect-tasks`."""

from inspect_tasks.commands.main import main as run

if __name__ == "__main__":
    run()
