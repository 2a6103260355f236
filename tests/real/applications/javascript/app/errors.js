/** The application shows a Retry button for this. */
export class AnswerInterrupted extends Error {}
