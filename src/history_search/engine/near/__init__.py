"""Near spellings: words that a corpus holds, for the query words that it lacks.

vocabulary (the corpus's own words) → likeness (how near one is) → suggestions (the best, as they were spelled)
"""

from .suggestions import suggest as suggest
from .vocabulary import NewWords as NewWords
