// Three copies of qk in one program: this version, a later one, and this one under another name.
#include <cstdio>

#define QK_DECLARE_COPY(name)    \
  namespace version_test::name { \
  const void* cap_state();       \
  const void* isa_list();        \
  int version();                 \
  int product();                 \
  }
QK_DECLARE_COPY(present)
QK_DECLARE_COPY(later)
QK_DECLARE_COPY(renamed)

int main() {
  using namespace version_test;
  const char* fault = nullptr;
  if (present::version() == later::version()) fault = "the versions are the same";
  if (present::cap_state() == later::cap_state() || present::cap_state() == renamed::cap_state())
    fault = "two copies share the cap";
  if (present::isa_list() == later::isa_list()) fault = "two copies share all_isas";
  if (present::product() != 11 || later::product() != 11 || renamed::product() != 11)
    fault = "a product is wrong";
  if (fault != nullptr) std::fprintf(stderr, "%s\n", fault);
  return fault != nullptr ? 1 : 0;
}
