cmocka = dependency('cmocka')

# Each folder holds the tests of the folder of src/ with the same name, and lists them in `unit_tests`.
unit_tests = {}
subdir('kube')

foreach name, parts : unit_tests
  test(
    name,
    executable('test-' + name, parts['sources'], dependencies: [cmocka, parts['dependencies']], include_directories: '.'),
    timeout: 120,
  )
endforeach
