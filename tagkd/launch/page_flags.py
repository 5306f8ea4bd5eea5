"""The flags of every command that serves a page."""

from absl import flags

from tagkd.web.address import Address


def define_address(values: flags.FlagValues) -> None:
    """Adds `--host`, `--port`, `--allow_hosts` and `--browser`."""
    about = "Open the page in your browser."
    flags.DEFINE_boolean("browser", Address.browser, about, flag_values=values)
    flags.DEFINE_string(
        "host",
        Address.host,
        "The address to listen on, such as 0.0.0.0 for a phone.",
        flag_values=values,
    )
    flags.DEFINE_integer(
        "port", Address.port, "The port to listen on; 0 takes any that is free.", flag_values=values
    )
    flags.DEFINE_list(
        "allow_hosts",
        [],
        "Further host names by which the page is reached.",
        flag_values=values,
    )


def address(values: flags.FlagValues) -> Address:
    """The address that the flags of `define_address` give."""
    return Address(values.host, values.port, tuple(values.allow_hosts), values.browser)
