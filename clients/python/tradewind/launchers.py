"""The ways in which an executor starts attempts."""

from enum import StrEnum, auto


class Launcher(StrEnum):
    FORK = auto()
    KUBERNETES = auto()
    CELERY = auto()


DEFAULT_QUEUE = "default"
# In an executor's `queues`.
EVERY_QUEUE = "*"
# Begins the queues of simulated executors, which only pretend to run what they are sent.
SIMULATED_QUEUE_PREFIX = "tradewind-simulated-"
