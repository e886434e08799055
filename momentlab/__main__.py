"""The `momentlab` command starts here."""

import signal


def main() -> None:
    # Python answers a Ctrl-C during an import with a traceback, and there is nothing to tidy up yet.
    on_interrupt = signal.getsignal(signal.SIGINT)
    if on_interrupt is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from momentlab import cli

    signal.signal(signal.SIGINT, on_interrupt)
    cli.main()


if __name__ == "__main__":
    main()
