from .history import utc_day as utc_day
