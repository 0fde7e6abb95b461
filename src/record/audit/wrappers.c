// Wrappers for a few C library functions. Like thunks, they are installed by editing the symbol table.
//
// Without them, a program that is started with its own environment would lose LD_AUDIT, and its calls would be missed.
// A library that passes one of its functions to `dladdr`, to find its data files, would be asking about a thunk. And
// the destructors of a library's own variables would count as calls from the C library.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit.h"

typedef char* const* Words;

static char*** environment;
static char setting[sizeof "LD_AUDIT=" + kLedgerPathSize] = "LD_AUDIT=";

static struct {
  __typeof__(execve)* execve;
  __typeof__(execvpe)* execvpe;
  __typeof__(fexecve)* fexecve;
  __typeof__(posix_spawn)* posix_spawn;
  __typeof__(posix_spawnp)* posix_spawnp;
  __typeof__(system)* system;
  __typeof__(popen)* popen;
  __typeof__(dladdr)* dladdr;
  __typeof__(dladdr1)* dladdr1;
  int (*cxa_atexit)(const void*, void*, void*);
} real;

/// Finds the first definition of `environ`. An executable that uses it has the live copy, and is loaded first.
void find_environment(const struct Symbols* symbols) {
  if (environment == NULL) environment = (char***)address_of(symbols, "environ");
  if (environment == NULL) environment = (char***)address_of(symbols, "__environ");
}

static size_t count_of(Words words) {
  size_t size = 0;
  while (words != NULL && words[size] != NULL) ++size;
  return size;
}

static bool names_module(Words variables) {
  for (; variables != NULL && *variables != NULL; ++variables) {
    if (!starts_with(*variables, "LD_AUDIT=")) continue;
    for (const char* at = *variables; *at != '\0'; ++at) {
      if (starts_with(at, module_path)) return true;
    }
  }
  return false;
}

/// Returns true if this process can read the module. It cannot after changing user or entering a chroot.
static bool can_reach_module(void) { return system_call(SYS_faccessat, AT_FDCWD, (long)module_path, R_OK, 0, 0) == 0; }

/// The variables that are added to a child's environment, unless they are already set.
static char* const kAddedVariables[] = {
    "GLIBC_TUNABLES=" WHEELFIX_STATIC_TLS,
#ifdef __aarch64__
    // Before glibc 2.35, any audit module makes lazily bound calls lose registers (glibc bug 26643).
    "LD_BIND_NOW=1",
#endif
};
enum { kAddedCount = sizeof kAddedVariables / sizeof *kAddedVariables, kExtraRoom = kAddedCount + 2 };

static bool has_same_name(const char* one, const char* other) {
  while (*one == *other && *one != '=' && *one != '\0') ++one, ++other;
  return *one == *other;
}

/// Returns a copy of `variables` that also loads the module. `room` must have `kExtraRoom` more elements than
/// `variables`. It is on the stack, since the caller may be the child of a `vfork`.
static Words with_module(Words variables, char** room) {
  if (!can_reach_module()) count(&ledger->escapes);
  size_t size = count_of(variables);
  for (size_t i = 0; i < size; ++i) room[i] = variables[i];
  if (!names_module(variables)) room[size++] = setting;
  for (size_t added = 0; added < kAddedCount; ++added) {
    size_t i = 0;
    while (i < size && !has_same_name(room[i], kAddedVariables[added])) ++i;
    if (i == size) room[size++] = kAddedVariables[added];
  }
  room[size] = NULL;
  return room;
}

static int on_execve(const char* path, Words arguments, Words variables) {
  char* room[count_of(variables) + kExtraRoom];
  return real.execve(path, arguments, with_module(variables, room));
}

static int on_execvpe(const char* name, Words arguments, Words variables) {
  char* room[count_of(variables) + kExtraRoom];
  return real.execvpe(name, arguments, with_module(variables, room));
}

static int on_fexecve(int file, Words arguments, Words variables) {
  char* room[count_of(variables) + kExtraRoom];
  return real.fexecve(file, arguments, with_module(variables, room));
}

static int on_execv(const char* path, Words arguments) { return on_execve(path, arguments, *environment); }

static int on_execvp(const char* name, Words arguments) { return on_execvpe(name, arguments, *environment); }

static int on_execle(const char* path, const char* first, ...) {
  va_list rest;
  size_t size = 1;
  va_start(rest, first);
  for (const char* argument = first; argument != NULL; argument = va_arg(rest, const char*)) ++size;
  Words variables = va_arg(rest, Words);
  va_end(rest);
  char* arguments[size];
  arguments[0] = (char*)first;
  va_start(rest, first);
  for (size_t i = 1; i < size; ++i) arguments[i] = va_arg(rest, char*);
  va_end(rest);
  return on_execve(path, arguments, variables);
}

static int on_posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                          const posix_spawnattr_t* attributes, Words arguments, Words variables) {
  char* room[count_of(variables) + kExtraRoom];
  return real.posix_spawn(child, path, actions, attributes, arguments, with_module(variables, room));
}

static int on_posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, Words arguments, Words variables) {
  char* room[count_of(variables) + kExtraRoom];
  return real.posix_spawnp(child, name, actions, attributes, arguments, with_module(variables, room));
}

/// Counts a child that will start without the module. `system` and `popen` pass on the process's own environment, which
/// cannot be changed here because other threads use it too.
static void note_escape(void) {
  if (!names_module(*environment) || !can_reach_module()) count(&ledger->escapes);
}

static int on_system(const char* command) {
  note_escape();
  return real.system(command);
}

static FILE* on_popen(const char* command, const char* mode) {
  note_escape();
  return real.popen(command, mode);
}

static int named_as_thunk(int found, const void* address, const char* name, Dl_info* info) {
  if (found != 0 && name != NULL) {
    info->dli_sname = name;
    info->dli_saddr = (void*)address;
  }
  return found;
}

static int on_dladdr(const void* address, Dl_info* info) {
  const char* name = NULL;
  const int found = real.dladdr(behind_thunk(address, &name), info);
  return named_as_thunk(found, address, name, info);
}

static int on_dladdr1(const void* address, Dl_info* info, void** more, int flags) {
  const char* name = NULL;
  const int found = real.dladdr1(behind_thunk(address, &name), info, more, flags);
  return named_as_thunk(found, address, name, info);
}

static int on_cxa_atexit(const void* destructor, void* object, void* library) {
  const char* name = NULL;
  return real.cxa_atexit(behind_thunk(destructor, &name), object, library);
}

/// Redirects a symbol to `wrapper`. This covers each version that has the same address as the default version.
static void wrap(const struct Symbols* symbols, const char* name, uintptr_t wrapper, void* original) {
  const uintptr_t address = address_of(symbols, name);
  if (address == 0) return;
  if (original != NULL) copy_bytes(original, &address, sizeof address);
  for (uint32_t i = 0; i < symbols->count; ++i) {
    ElfW(Sym)* it = &symbols->table[i];
    if (symbols->file->l_addr + it->st_value == address && is_same_text(symbols->names + it->st_name, name))
      it->st_value = wrapper - symbols->file->l_addr;
  }
}

#define WRAP(name) wrap(symbols, #name, (uintptr_t)on_##name, (void*)&real.name)

void wrap_c_library(const struct Symbols* symbols) {
  copy_bytes(setting + length_of("LD_AUDIT="), module_path, length_of(module_path));
  WRAP(execve);
  WRAP(execvpe);
  WRAP(fexecve);
  WRAP(posix_spawn);
  WRAP(posix_spawnp);
  WRAP(system);
  WRAP(popen);
  WRAP(dladdr);
  WRAP(dladdr1);
  wrap(symbols, "__cxa_atexit", (uintptr_t)on_cxa_atexit, (void*)&real.cxa_atexit);
  wrap(symbols, "execle", (uintptr_t)on_execle, NULL);
  wrap(symbols, "execv", (uintptr_t)on_execv, NULL);
  wrap(symbols, "execvp", (uintptr_t)on_execvp, NULL);
}
