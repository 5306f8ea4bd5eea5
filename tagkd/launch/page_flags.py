"""The flags of every command that serves a page."""

from absl import flags

from tagkd.web.address import Address


def define_address(values: flags.FlagValues) -> None:
    """Adds `--host`, `--port` and `--allow_hosts`."""
    flags.DEFINE_string(
        "host",
        Address.host,
        "The address to listen on. Any but loopback needs the printed token.",
        flag_values=values,
    )
    flags.DEFINE_integer(
        "port", Address.port, "The port to listen on; 0 takes any that is free.", flag_values=values
    )
    flags.DEFINE_list(
        "allow_hosts",
        [],
        "Further host names by which the page is reached, with the token.",
        flag_values=values,
    )


def address(values: flags.FlagValues) -> Address:
    """The address that `--host`, `--port` and `--allow_hosts` give."""
    return Address(values.host, values.port, tuple(values.allow_hosts))
