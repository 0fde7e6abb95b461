// The native part of each backend's project. `g` comes from a library outside the wheel.
int g(void);
int f(void) { return g(); }
