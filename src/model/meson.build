model = declare_dependency(
  link_with: static_library(
    'model',
    'claim.c',
    'drain.c',
    'grant.c',
    'inventory.c',
    'listing.c',
    'modules.c',
    'obstacle.c',
    'phase.c',
    'probing.c',
    'release.c',
    'requests.c',
    'usage.c',
    dependencies: base,
  ),
  dependencies: base,
)
