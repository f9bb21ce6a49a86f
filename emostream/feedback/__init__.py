"""What a model learns from labelled posts while it serves, with no training run.

All of it is a function of the bundle and one `FeedbackSet`. So workers that read the same topic
agree, and feedback that is withdrawn leaves no trace.
"""
