# The program that the tests in tests/client drive.
executable('kube-driver', '../../client/driver.c', dependencies: kube)
