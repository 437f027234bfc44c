"""Draws pictures. Only this package imports matplotlib."""

import threading

drawing = threading.Lock()  # Threads draw one at a time, because matplotlib's font objects are shared.
