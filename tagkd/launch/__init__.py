"""Command-line entry points: flags, then one library call.

`tagkd COMMAND` imports every launcher, so each imports its library inside its functions. Each also
defines its flags anew for every call, so that one process can run several commands.
"""
