/** What diffcut hands to a probe's `replay`, once for each cut. */
export interface Cut {
  /** The base URL of this cut's loopback server, with no trailing slash. Not on stdio. */
  readonly url: string;
  /** With `transport = "stdio"`, the path of the program to start as the server. */
  readonly command: string;
  /** The timeout to give the SDK, in seconds. */
  readonly timeout: number;
  /** The prefix's payloads, parsed where they are JSON. For probes with `wire = false`. */
  readonly events: any[];
  /** True once the `abort` ending wants the consumer to stop. */
  readonly aborted: boolean;
  /** Fires when `aborted` becomes true. */
  readonly signal: AbortSignal;
  /** The consumer was handed this item. Pass the SDK's own object, which is copied at once. */
  deliver(item: unknown): void;
  /** What the SDK assembles at the end, such as a final message. The last call counts. */
  result(value: unknown): void;
  /** What the consumer has been shown so far. The last call counts. */
  content(value: unknown): void;
  /** What was persisted, in the same form as the content. */
  saved(value: unknown): void;
  /** A further column, such as whether a callback fired. */
  note(name: string, value: unknown): void;
  /** An invariant of the probe's own does not hold. */
  violate(reason: string): void;
}
