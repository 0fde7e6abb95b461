/* Returns 0 if hipRTC tells its version. Needs no GPU. */
int hiprtcVersion(int* major, int* minor);

int probe(void) {
  int major, minor;
  return hiprtcVersion(&major, &minor);
}
