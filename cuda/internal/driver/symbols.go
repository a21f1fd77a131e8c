package driver

type symbol int

const (
	cuDriverGetVersion symbol = iota
	cuInit
	cuGetErrorString
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceTotalMem
	cuDeviceGetAttribute
	cuDeviceGetPCIBusId
	cuDeviceCanAccessPeer
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxSetCurrent
	cuCtxEnablePeerAccess
	cuModuleLoadDataEx
	cuModuleUnload
	cuModuleGetFunction
	cuFuncSetAttribute
	cuLaunchKernel
	cuMemGetInfo
	cuMemAlloc
	cuMemFree
	cuMemHostAlloc
	cuMemFreeHost
	cuMemHostRegister
	cuMemHostUnregister
	cuMemHostGetDevicePointer
	cuMemcpyAsync
	cuMemsetD8Async
	cuStreamCreate
	cuStreamDestroy
	cuStreamSynchronize
	cuStreamWaitEvent
	cuStreamBeginCapture
	cuStreamEndCapture
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventSynchronize
	cuGraphInstantiateWithFlags
	cuGraphLaunch
	cuGraphDestroy
	cuGraphExecDestroy
)

// symbols are the names that cuda.h of CUDA 12.0 maps these functions to. Where there is a suffix, the
// bare name is an older function with other arguments.
var symbols = [...]string{
	cuDriverGetVersion:          "cuDriverGetVersion",
	cuInit:                      "cuInit",
	cuGetErrorString:            "cuGetErrorString",
	cuDeviceGetCount:            "cuDeviceGetCount",
	cuDeviceGet:                 "cuDeviceGet",
	cuDeviceGetName:             "cuDeviceGetName",
	cuDeviceTotalMem:            "cuDeviceTotalMem_v2",
	cuDeviceGetAttribute:        "cuDeviceGetAttribute",
	cuDeviceGetPCIBusId:         "cuDeviceGetPCIBusId",
	cuDeviceCanAccessPeer:       "cuDeviceCanAccessPeer",
	cuDevicePrimaryCtxRetain:    "cuDevicePrimaryCtxRetain",
	cuDevicePrimaryCtxRelease:   "cuDevicePrimaryCtxRelease_v2",
	cuCtxSetCurrent:             "cuCtxSetCurrent",
	cuCtxEnablePeerAccess:       "cuCtxEnablePeerAccess",
	cuModuleLoadDataEx:          "cuModuleLoadDataEx",
	cuModuleUnload:              "cuModuleUnload",
	cuModuleGetFunction:         "cuModuleGetFunction",
	cuFuncSetAttribute:          "cuFuncSetAttribute",
	cuLaunchKernel:              "cuLaunchKernel",
	cuMemGetInfo:                "cuMemGetInfo_v2",
	cuMemAlloc:                  "cuMemAlloc_v2",
	cuMemFree:                   "cuMemFree_v2",
	cuMemHostAlloc:              "cuMemHostAlloc",
	cuMemFreeHost:               "cuMemFreeHost",
	cuMemHostRegister:           "cuMemHostRegister_v2",
	cuMemHostUnregister:         "cuMemHostUnregister",
	cuMemHostGetDevicePointer:   "cuMemHostGetDevicePointer_v2",
	cuMemcpyAsync:               "cuMemcpyAsync",
	cuMemsetD8Async:             "cuMemsetD8Async",
	cuStreamCreate:              "cuStreamCreate",
	cuStreamDestroy:             "cuStreamDestroy_v2",
	cuStreamSynchronize:         "cuStreamSynchronize",
	cuStreamWaitEvent:           "cuStreamWaitEvent",
	cuStreamBeginCapture:        "cuStreamBeginCapture_v2",
	cuStreamEndCapture:          "cuStreamEndCapture",
	cuEventCreate:               "cuEventCreate",
	cuEventDestroy:              "cuEventDestroy_v2",
	cuEventRecord:               "cuEventRecord",
	cuEventSynchronize:          "cuEventSynchronize",
	cuGraphInstantiateWithFlags: "cuGraphInstantiateWithFlags",
	cuGraphLaunch:               "cuGraphLaunch",
	cuGraphDestroy:              "cuGraphDestroy",
	cuGraphExecDestroy:          "cuGraphExecDestroy",
}

// Constants of cuda.h.
const (
	attributeMultiprocessors = 16
	attributeCapabilityMajor = 75
	attributeCapabilityMinor = 76
	functionMaxDynamicShared = 8
	jitErrorLog              = 5
	jitErrorLogSize          = 6
	launchParamEnd           = 0
	launchParamBuffer        = 1
	launchParamSize          = 2
	hostPortable             = 1 // both for allocating and for registering
	hostDeviceMap            = 2
	streamNonBlocking        = 1
	eventDisableTiming       = 2
	captureThreadLocal       = 1
)

// Status is a CUresult.
type Status int32

const (
	outOfMemory        Status = 2
	stubLibrary        Status = 34
	noDevice           Status = 100
	peerAlreadyEnabled Status = 704
	driverMismatch     Status = 803
)

// lasting are the statuses that spoil a context, so that every later call returns them too: errors of
// memory and of NVLink that cannot be corrected, a kernel's faults, and the end of an MPS client.
var lasting = []Status{214, 220, 700, 702, 710, 714, 715, 716, 717, 718, 719, 810, 911}
