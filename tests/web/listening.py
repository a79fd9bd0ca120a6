import threading
from contextlib import contextmanager


@contextmanager
def running(listener):
    """A real server on a thread of this process. Gives its address."""
    thread = threading.Thread(target=listener.run)
    thread.start()
    try:
        yield listener.url
    finally:
        listener.stop()
        thread.join()
