"""`python -m inspect_tasks`, and the entry point of `inspect-tasks`."""

import gc


def run() -> None:
    # A report makes millions of small records that all stay in use. By default, collecting takes a fifth
    # of its time.
    gc.set_threshold(200_000, 50, 50)
    from inspect_tasks.commands.main import main

    main()


if __name__ == "__main__":
    run()
