// Devices, contexts, modules and memory.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <map>
#include <string>

#include "driver.h"

Settings settings;
std::mutex lock;
thread_local Context* current;
Handles<Function> functions;

namespace {

bool initialized;
Context contexts[4] = {{0}, {1}, {2}, {3}};

struct Module {
  std::string ptx;
  std::map<std::string, Function*> functions;
};
Handles<Module> modules;

enum { allocated_host = -1, registered_host = -2 };
struct Range {
  size_t size;
  int device;  // or one of the above
};
std::map<uint64_t, Range> ranges;

bool exists(int device) { return initialized && device >= 0 && device < settings.devices; }

int allocate(uint64_t* address, size_t size, int device) {
  REQUIRE(size > 0, invalid_value);
  REQUIRE(device < 0 || size <= size_t(settings.memory - current->used), out_of_memory);
  REQUIRE(*address = (uint64_t)map_guarded(size, 64), out_of_memory);
  if (device >= 0) current->used += size;
  ranges[*address] = {size, device};
  settings.live++;
  return success;
}

int release(uint64_t address, int device) {
  auto range = ranges.find(address);
  REQUIRE(range != ranges.end() && range->second.device == device, device == registered_host ? not_registered : invalid_value);
  size_t size = range->second.size;
  bool overrun = false;
  if (device != registered_host) {
    for (size_t i = size; i % 64; i++) overrun |= ((unsigned char*)address)[i] != 0xff;
    unmap_guarded((char*)address, size);
  }
  if (device >= 0) current->used -= size;
  ranges.erase(range);
  settings.live--;
  return overrun ? illegal_address : success;
}

// Returns the number that follows `after` in the declaration of a kernel.
long declared(const std::string& ptx, size_t entry, const char* after) {
  size_t at = ptx.find(after, entry);
  return at < ptx.find('{', entry) ? atol(ptx.c_str() + at + strlen(after)) : -1;
}

}  // namespace

int admit(int call) {
  REQUIRE(initialized, not_initialized);
  REQUIRE(current && current->retained, invalid_context);
  REQUIRE(!(call & unsafe && spoil_capture()), capture_unsupported);
  REQUIRE(!(call & makes && settings.fail_in > 0 && --settings.fail_in == 0), unknown);
  return call & frees ? success : current->fault ? current->fault : settings.fault;
}

bool resolve(uint64_t address, size_t size, int* device) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin()) return false;
  --range;
  *device = range->second.device < 0 ? -1 : range->second.device;
  return address + size <= range->first + range->second.size;
}

// Sets a field of Settings unless value is negative, and returns what it was.
extern "C" __attribute__((visibility("default"))) long divkvStandInSet(const char* name, long value) {
  std::lock_guard<std::mutex> guard(lock);
#define FIELD(field) {#field, &settings.field}
  static const std::map<std::string, long*> fields = {FIELD(version), FIELD(major), FIELD(devices),  FIELD(memory),  FIELD(peer),
                                                      FIELD(fail_in), FIELD(live),  FIELD(launches), FIELD(replays), FIELD(copies),
                                                      FIELD(fault)};
  long *field = fields.at(name), old = *field;
  if (value >= 0) *field = value;
  return old;
}

API cuDriverGetVersion(int* version) { return *version = settings.version, success; }

API cuInit(unsigned flags) {
  std::lock_guard<std::mutex> guard(lock);
  REQUIRE(flags == 0, invalid_value);
  REQUIRE(settings.devices > 0, no_device);
  return initialized = true, success;
}

API cuGetErrorString(int status, const char** text) {
  return *text = status == out_of_memory ? "out of memory" : "refused by the stand-in", success;
}

API cuDeviceGetCount(int* count) { return *count = settings.devices, initialized ? success : not_initialized; }
API cuDeviceGet(int* device, int index) { return *device = index, exists(index) ? success : invalid_device; }
API cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "Stand-in GPU"), success; }
API cuDeviceGetPCIBusId(char* id, int size, int device) { return snprintf(id, size, "0000:%02X:00.0", 0x3b - device), success; }
API cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = settings.memory, success; }
API cuDeviceCanAccessPeer(int* can, int device, int peer) { return *can = settings.peer && device != peer, success; }

API cuDeviceGetAttribute(int* value, int attribute, int device) {
  REQUIRE(exists(device), invalid_device);
  REQUIRE(attribute == 16 || attribute == 75 || attribute == 76, invalid_value);
  return *value = attribute == 16 ? 1 : attribute == 75 ? settings.major : 0, success;
}

API cuDevicePrimaryCtxRetain(Context** context, int device) {
  std::lock_guard<std::mutex> guard(lock);
  REQUIRE(exists(device), invalid_device);
  (*context = &contexts[device])->retained++;
  return settings.live++, success;
}

API cuDevicePrimaryCtxRelease_v2(int device) {
  std::lock_guard<std::mutex> guard(lock);
  REQUIRE(device >= 0 && device < 4 && contexts[device].retained > 0, invalid_context);
  if (--contexts[device].retained == 0) contexts[device] = {device, 0, 0, contexts[device].used};
  return settings.live--, success;
}

API cuCtxSetCurrent(Context* context) { return current = context, success; }

API cuCtxEnablePeerAccess(Context* peer, unsigned flags) {
  ENTER(unsafe);
  REQUIRE(flags == 0, invalid_value);
  REQUIRE(settings.peer, peer_access_unsupported);
  REQUIRE(!current->peers[peer->device], peer_access_already_enabled);
  return current->peers[peer->device] = true, success;
}

API cuModuleLoadDataEx(Module** module, const char* ptx, unsigned count, int* options, void** values) {
  ENTER(makes | unsafe);
  REQUIRE(count == 2 && options[0] == 5 && options[1] == 6, invalid_value);
  std::string text = ptx;
  if (text.find("\n.version 8.0\n.target sm_80\n") == text.npos || text.rfind("}\n") != text.size() - 2) {
    snprintf((char*)values[0], (size_t)values[1], "ptxas fatal: not whole PTX 8.0 for sm_80");
    return invalid_ptx;
  }
  return *module = modules.add(new Module{text}), success;
}

API cuModuleUnload(Module* module) {
  ENTER(unsafe | frees);
  REQUIRE(modules.has(module), invalid_handle);
  for (auto& [name, function] : module->functions) functions.destroy(function);
  return modules.destroy(module);
}

// The code comes from g++, but the kernel must be in the PTX, which also gives its limits.
API cuModuleGetFunction(Function** function, Module* module, const char* name) {
  ENTER(makes);
  REQUIRE(modules.has(module), invalid_handle);
  const Entry* entry = Entry::first;
  while (entry && strcmp(entry->name, name)) entry = entry->next;
  size_t at = module->ptx.find(std::string(".entry ") + name + "(");
  REQUIRE(entry && at != std::string::npos, not_found);
  REQUIRE(declared(module->ptx, at, "_param_0[") == (long)entry->params, invalid_ptx);
  Function*& found = module->functions[name];
  if (!found) found = functions.add(new Function{entry, current, (unsigned)declared(module->ptx, at, ".maxntid "), 48 << 10});
  return *function = found, success;
}

API cuFuncSetAttribute(Function* function, int attribute, int value) {
  ENTER(makes);
  REQUIRE(functions.has(function), invalid_handle);
  REQUIRE(attribute == 8 && value >= 0 && value <= 99 << 10, invalid_value);
  return function->shared = value, success;
}

API cuMemGetInfo_v2(size_t* free, size_t* total) {
  ENTER(0);
  return *free = settings.memory - current->used, *total = settings.memory, success;
}

API cuMemAlloc_v2(uint64_t* address, size_t size) {
  ENTER(makes | unsafe);
  return allocate(address, size, current->device);
}

API cuMemFree_v2(uint64_t address) {
  ENTER(unsafe | frees);
  return release(address, current->device);
}

API cuMemHostAlloc(uint64_t* address, size_t size, unsigned flags) {
  ENTER(makes | unsafe);
  REQUIRE(flags == 3, invalid_value);
  return allocate(address, size, allocated_host);
}

API cuMemFreeHost(uint64_t address) {
  ENTER(unsafe | frees);
  return release(address, allocated_host);
}

API cuMemHostRegister_v2(uint64_t address, size_t size, unsigned flags) {
  ENTER(makes | unsafe);
  REQUIRE(flags == 3 && size > 0 && address % 4096 == 0, invalid_value);
  auto before = ranges.lower_bound(address + size);
  REQUIRE(before == ranges.begin() || (--before, before->first + before->second.size <= address), already_registered);
  ranges[address] = {size, registered_host};
  return settings.live++, success;
}

API cuMemHostUnregister(uint64_t address) {
  ENTER(unsafe | frees);
  return release(address, registered_host);
}

API cuMemHostGetDevicePointer_v2(uint64_t* address, uint64_t host, unsigned flags) {
  ENTER(makes);
  int device;
  REQUIRE(flags == 0 && resolve(host, 1, &device) && device < 0, invalid_value);
  return *address = host, success;
}
