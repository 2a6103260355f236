class AnswerInterrupted(Exception):
    """The application shows a Retry button for this."""
