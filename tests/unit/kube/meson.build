foreach name : ['config', 'explain', 'proxy', 'splitter', 'yaml']
  unit_tests += {'kube-' + name: {'sources': files('test_@0@.c'.format(name)), 'dependencies': kube}}
endforeach

# The program that the tests in tests/client drive.
executable('kube-driver', '../../client/driver.c', dependencies: kube)
