// Package topology reads what memory a machine has: its NUMA nodes, DAX devices and caches.
package topology

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/divkv/divkv/internal/units"
)

// Sysfs is where Linux describes the machine.
var Sysfs = os.DirFS("/sys")

// Topology is the memory of a machine. Only Linux tells of nodes, devices and caches.
type Topology struct {
	CPUs   int         `json:"cpus"` // that this process may run on
	Nodes  []Node      `json:"nodes,omitempty"`
	DAX    []DAXDevice `json:"dax,omitempty"`
	Caches []Cache     `json:"caches,omitempty"`
}

// Node is a NUMA node. CXL memory is one without CPUs.
type Node struct {
	ID        int    `json:"id"`
	CPUs      string `json:"cpus"` // such as "0-15,32-47"
	Bytes     int    `json:"bytes"`
	Distances []int  `json:"distances"` // to each node in order; its own is 10
}

// DAXDevice is memory that programs map directly.
type DAXDevice struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
	// Driver is "device_dax" when the device can be mapped, and "kmem" when its memory is part of Node.
	Driver string `json:"driver"`
	Node   int    `json:"node"` // -1 if unknown
}

// Cache is one level of the caches that hold the first CPU's data.
type Cache struct {
	Level int `json:"level"`
	Bytes int `json:"bytes"`
}

// Describe returns the topology of this machine, less whatever the system will not tell.
func Describe() Topology {
	t := Topology{CPUs: runtime.NumCPU()}
	if runtime.GOOS == "linux" {
		t.Nodes, t.DAX, t.Caches = ReadNodes(Sysfs), readDAXDevices(Sysfs), readCaches(Sysfs)
	}
	return t
}

// String returns the topology on one line.
func (t Topology) String() string {
	parts := []string{fmt.Sprintf("%d CPUs", t.CPUs)}
	if t.CPUs == 1 {
		parts[0] = "1 CPU"
	}
	var caches []string
	for _, c := range t.Caches {
		caches = append(caches, units.Bytes(c.Bytes).String())
	}
	if caches != nil {
		parts = append(parts, "caches "+strings.Join(caches, ", "))
	}
	for _, n := range t.Nodes {
		cpus := "CPUs " + n.CPUs
		if n.CPUs == "" {
			cpus = "no CPUs"
		}
		part := fmt.Sprintf("numa:%d %s, %s", n.ID, units.Bytes(n.Bytes), cpus)
		if len(n.Distances) > 1 {
			part += fmt.Sprint(", distances ", n.Distances)
		}
		parts = append(parts, part)
	}
	for _, d := range t.DAX {
		parts = append(parts, fmt.Sprintf("dax:%s %s", d.Path, units.Bytes(d.Bytes)))
	}
	return strings.Join(parts, "; ")
}

func nodeDir(id int) string { return "devices/system/node/node" + strconv.Itoa(id) }

// ReadNodes returns the NUMA nodes, by ID.
func ReadNodes(sys fs.FS) []Node {
	var nodes []Node
	entries, _ := fs.ReadDir(sys, "devices/system/node")
	for _, entry := range entries {
		id, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "node"))
		if err != nil {
			continue
		}
		node := Node{ID: id, CPUs: readText(sys, nodeDir(id)+"/cpulist"), Bytes: ReadMeminfo(sys, id)["MemTotal"]}
		for field := range strings.FieldsSeq(readText(sys, nodeDir(id)+"/distance")) {
			distance, _ := strconv.Atoi(field)
			node.Distances = append(node.Distances, distance)
		}
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return a.ID - b.ID })
	return nodes
}

// ReadMeminfo returns bytes by name, from lines such as "Node 0 MemFree:  1024 kB".
func ReadMeminfo(sys fs.FS, node int) map[string]int {
	sizes := map[string]int{}
	for line := range strings.Lines(readText(sys, nodeDir(node)+"/meminfo")) {
		if f := strings.Fields(line); len(f) == 5 {
			kib, _ := strconv.Atoi(f[3])
			sizes[strings.TrimSuffix(f[2], ":")] = kib << 10
		}
	}
	return sizes
}

func readDAXDevices(sys fs.FS) []DAXDevice {
	var devices []DAXDevice
	dirs, _ := fs.Glob(sys, "bus/dax/devices/dax*")
	for _, dir := range dirs {
		device := DAXDevice{
			Path: "/dev/" + path.Base(dir), Bytes: ReadInt(sys, dir+"/size", 0),
			Driver: ReadLinkName(sys, dir+"/driver"), Node: ReadInt(sys, dir+"/target_node", -1),
		}
		if device.Bytes > 0 { // an empty one only stands ready to be given memory
			devices = append(devices, device)
		}
	}
	return devices
}

func readCaches(sys fs.FS) []Cache {
	var caches []Cache
	dirs, _ := fs.Glob(sys, "devices/system/cpu/cpu0/cache/index*")
	for _, dir := range dirs {
		kib, err := strconv.Atoi(strings.TrimSuffix(readText(sys, dir+"/size"), "K"))
		if err == nil && readText(sys, dir+"/type") != "Instruction" {
			caches = append(caches, Cache{Level: ReadInt(sys, dir+"/level", 0), Bytes: kib << 10})
		}
	}
	return caches
}

// readText returns an attribute, or nothing if this kernel has none of that name.
func readText(sys fs.FS, name string) string {
	text, _ := fs.ReadFile(sys, name)
	return strings.TrimSpace(string(text))
}

// ReadInt returns an attribute that is a number, or missing.
func ReadInt(sys fs.FS, name string, missing int) int {
	n, err := strconv.Atoi(readText(sys, name))
	if err != nil {
		return missing
	}
	return n
}

// ReadLinkName returns the last name in a link's target, which is how sysfs names a driver or a bus.
func ReadLinkName(sys fs.FS, name string) string {
	target, err := fs.ReadLink(sys, name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}
