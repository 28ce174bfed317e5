"""The model of a channel's normal behaviour, which `baseline` shows and detection rests on.

    a day's mean reading = terms of its causes + season + trend + wander + noise

The expected reading is the part from the causes and the season. The departure is the reading less
that, so it keeps any trend.
"""
