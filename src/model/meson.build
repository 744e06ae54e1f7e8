model = declare_dependency(
  link_with: static_library(
    'model',
    'claim.c',
    'grant.c',
    'inventory.c',
    'listing.c',
    'modules.c',
    'phase.c',
    'probing.c',
    'usage.c',
    dependencies: base,
  ),
  dependencies: base,
)
