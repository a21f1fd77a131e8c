package topology

import (
	"encoding/json"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cxlMachine is a synthetic sysfs: one socket, and an expander whose memory is node 10.
func cxlMachine() fs.FS {
	sys := fstest.MapFS{"bus/dax/devices/dax0.0/driver": {Mode: fs.ModeSymlink, Data: []byte("../../drivers/kmem")}}
	for name, text := range map[string]string{
		"devices/system/node/online":                 "2,10",
		"devices/system/node/node2/cpulist":          "0-15",
		"devices/system/node/node2/distance":         "10 24",
		"devices/system/node/node2/meminfo":          "Node 2 MemTotal:  67108864 kB\nNode 2 HugePages_Total:  0",
		"devices/system/node/node10/cpulist":         "",
		"devices/system/node/node10/distance":        "24 10",
		"devices/system/node/node10/meminfo":         "Node 10 MemTotal: 134217728 kB",
		"bus/dax/devices/dax0.0/size":                "137438953472",
		"bus/dax/devices/dax0.0/target_node":         "10",
		"bus/dax/devices/dax0.1/size":                "0",
		"devices/system/cpu/cpu0/cache/index0/type":  "Instruction",
		"devices/system/cpu/cpu0/cache/index0/size":  "32K",
		"devices/system/cpu/cpu0/cache/index1/type":  "Unified",
		"devices/system/cpu/cpu0/cache/index1/level": "2",
		"devices/system/cpu/cpu0/cache/index1/size":  "1280K",
	} {
		sys[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sys
}

func TestTopologyOfAMachineWithCXLMemory(t *testing.T) {
	sys := cxlMachine()
	topology := Topology{CPUs: 16, Nodes: ReadNodes(sys), DAX: readDAXDevices(sys), Caches: readCaches(sys)}
	assert.Equal(t, "16 CPUs; caches 1.2MiB; numa:2 64GiB, CPUs 0-15, distances [10 24]; "+
		"numa:10 128GiB, no CPUs, distances [24 10]; dax:/dev/dax0.0 128GiB", topology.String())
	text, err := json.Marshal(topology)
	require.NoError(t, err)
	assert.JSONEq(t, `{"cpus": 16, "caches": [{"level": 2, "bytes": 1310720}],
		"nodes": [{"id": 2, "cpus": "0-15", "bytes": 68719476736, "distances": [10, 24]},
			{"id": 10, "cpus": "", "bytes": 137438953472, "distances": [24, 10]}],
		"dax": [{"path": "/dev/dax0.0", "bytes": 137438953472, "driver": "kmem", "node": 10}]}`, string(text))
}
