"""`habit`, the default method: attention over a person's own launches, weighed by a small network.

A query passes through `scene` (which apps are likely, and what is known of each), `attention` (which earlier
launches resemble this moment) and `network` (how far to trust each kind of resemblance). No weight belongs to an
app, a place or a person, so one set of weights serves every phone. `quirks`, `routines` and `crowd` then add what
such weights cannot know.
"""
