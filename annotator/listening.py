"""The socket that the review server answers on. It is opened first, so that a port in use fails at once."""

import os
import socket

from hotc_modal.errors import HotcError


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 takes any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise HotcError(f"cannot listen on {host}:{port} ({cause}); choose another --port or --host") from None
    # Connections inherit this. Without it a small answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
