// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
/// The program may call CUDA from its own destructors, so none of our static objects is ever destroyed.
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
