"""The write path: lines a host's list up with the stored tree, for every host alike."""

from .entries import EARLIER as EARLIER, Redact as Redact
from .recorder import track as track
