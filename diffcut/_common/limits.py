"""The sizes past which diffcut refuses. docs/limits.md states each one."""

MIB = 1024 * 1024

RECORDING_BYTES = 64 * MIB
"""A recording on disk. A HAR file or a cassette holds much besides its streams."""

STREAM_BYTES = 16 * MIB
"""One stream's body, once unzipped."""

PADDING_BYTES = 9 * MIB
"""What the spelling `large` adds. Servers and clients commonly cap a message at 8 MiB."""

PROBE_BYTES = MIB

IMPORTED_BYTES = 128 * MIB
IMPORTED_FILES = 20_000
"""All that a probe's `imports` name. It is held in memory, and copied for each side."""

UNPACKED_BYTES = 512 * MIB
"""A compressed result file, which may come from a fork's CI job."""

NESTING = 100
"""Levels of JSON, YAML or TOML in a stream, a header or an observation."""

YAML_ALIASES = 1_000

CUTS = 500_000
"""Rows in one plan."""

OBSERVATION_BYTES = 32 * MIB
"""All that one cut delivers, shows, saves and notes, as JSON."""

REQUESTS = 50
"""Requests for the stream in one cut. A client that makes more is in a reconnect loop."""

USUAL_REQUESTS = 6
"""A first try and five retries. A client that makes more is given no extra time for them."""

TIMEOUT_SECONDS = 600

BUILD_SECONDS = 1200
"""All the steps of one build, resolution or install. Large monorepos take a few minutes."""

LOG_BYTES = 64 * MIB
"""What one step of a build, or one cut, prints."""

BUILD_SCRATCH_BYTES = 16 * 1024 * MIB
REPLAY_SCRATCH_BYTES = 1024 * MIB

BUILD_MEMORY_BYTES = 16 * 1024 * MIB
REPLAY_MEMORY_BYTES = 2 * 1024 * MIB

PROCESSES = 1_000
THREADS = 10_000

FREE_BYTES = 4 * MIB
"""With less room than this, a disk counts as full."""

CACHE_BYTES = 10 * 1024 * MIB
CACHE_DAYS = 30
