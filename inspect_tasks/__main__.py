"""The entry point of `inspect-tasks`."""

import gc


def run() -> None:
    # Importing Inspect and reading a log make millions of objects that all stay alive. At the default
    # threshold, and again at exit, the collector would spend a quarter of a report's time walking them.
    gc.set_threshold(200_000)
    from inspect_tasks.command import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
