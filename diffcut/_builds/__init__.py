"""From a source, as the user wrote it, to an installed environment.

`sources` finds a release, an archive or a git tree, and `origins` packs each into archives.
`environments` resolves their dependencies alike, installs them, lays any `patch` over them and
reads back what is there. All that differs between PyPI and npm is behind `ecosystem`.

For git, `repositories` reads refs and fetches objects, `clones` makes private clones that borrow
them, `trees` and `folders` put files into those, and `history` asks about releases and branches.
"""
