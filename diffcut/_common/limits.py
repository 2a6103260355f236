"""The sizes past which diffcut refuses. Each docstring goes into docs/reference.md."""

MIB = 1024 * 1024

# A HAR file or a cassette holds much besides its streams.
RECORDING_BYTES = 64 * MIB
"""A recording or a patch on disk."""

STREAM_BYTES = 16 * MIB
"""One stream's body, once unzipped."""

KEPT_BODY_BYTES = 64 * 1024
"""A plain body that a result holds. Of a larger one it has the size and a digest."""

# Servers and clients commonly cap a message at 8 MiB.
PADDING_BYTES = 9 * MIB
"""What the spelling `large` adds."""

PROBE_BYTES = MIB
"""A probe's file."""

# It is held in memory, and copied for each build.
IMPORTED_BYTES = 128 * MIB
"""All that a probe's `imports` name."""

IMPORTED_FILES = 20_000
"""The number of those files."""

# It may come from a fork's CI job.
UNPACKED_BYTES = 512 * MIB
"""A compressed result file, once unpacked."""

NESTING = 100
"""Levels of JSON, YAML or TOML in a stream, a header or an observation."""

YAML_ALIASES = 1_000
"""Aliases in one cassette."""

CUTS = 500_000
"""Cuts for one probe, unless they are sampled."""

EDITS = 2_000
"""Edits for one probe. A report says if there were more."""

OBSERVATION_BYTES = 32 * MIB
"""All that one cut delivers, shows, saves and notes, as JSON. Past it, the cut is `unmeasured`."""

REQUESTS = 50
"""Requests for the stream in one cut. A client that makes more is `hung`."""

LOGGED_REQUESTS = 60
"""Requests or messages of one cut that are compared."""

USUAL_REQUESTS = 6
"""A first try and five retries. A client that makes more is given no extra time for them."""

TIMEOUT_SECONDS = 600
"""The longest timeout that a probe may have."""

# Large monorepos take a few minutes.
BUILD_SECONDS = 1200
"""All the steps of one build, resolution or install."""

TEST_SECONDS = 20
"""One of a change's own tests, in Python. JavaScript's runners keep their own limits."""

# They run after the new ones.
OLD_TESTS_SECONDS = 45
"""The older tests in the files that a change edits, in Python."""

TEST_RUN_SECONDS = 240
"""One run of a package's changed test files in Python, or of one such file in JavaScript."""

TEST_REPORT_BYTES = 32 * MIB
"""The report of such a run."""

LOG_BYTES = 64 * MIB
"""What one step of a build, or one cut, prints."""

BUILD_SCRATCH_BYTES = 16 * 1024 * MIB
"""A build's tree and scratch folder."""

REPLAY_SCRATCH_BYTES = 1024 * MIB
"""The files of one build's running cuts."""

BUILD_MEMORY_BYTES = 16 * 1024 * MIB
"""All of a build's processes."""

REPLAY_MEMORY_BYTES = 2 * 1024 * MIB
"""One cut's processes."""

PROCESSES = 1_000
"""The processes of one build, or of one probe on one build."""

THREADS = 10_000
"""Their threads."""

FREE_BYTES = 4 * MIB
"""With less room than this, a disk counts as full."""

CACHE_BYTES = 10 * 1024 * MIB
"""The size to which a run prunes the cache."""

CACHE_DAYS = 30
"""How long an unused entry stays in the cache."""
