package place

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/internal/topology"
)

const (
	mpolBind = 2 // MPOL_BIND in linux/mempolicy.h
	// samplePages is how many pages are asked for their node.
	samplePages = 1024
)

// boundMemory is anonymous memory that may lie on one node only.
type boundMemory struct {
	anonymous
	node int
}

func openNUMA(id, size int) (memory, error) {
	if err := checkNode(topology.ReadNodes(topology.Sysfs), id, size); err != nil {
		return nil, err
	}
	m, err := openAnonymous(size)
	if err != nil {
		return nil, err
	}
	if err := bind(m, id); err != nil {
		return nil, errors.Join(err, m.close(0))
	}
	return boundMemory{m, id}, nil
}

func checkNode(nodes []topology.Node, id, size int) error {
	i := slices.IndexFunc(nodes, func(n topology.Node) bool { return n.ID == id })
	switch {
	case len(nodes) == 0:
		return errNoNodes
	case i < 0:
		var ids []string
		for _, n := range nodes {
			ids = append(ids, "numa:"+strconv.Itoa(n.ID))
		}
		return fmt.Errorf("this machine has no node %d; it has %s", id, strings.Join(ids, ", "))
	case nodes[i].Bytes == 0:
		return errors.New("the node has no memory online; bring its memory online, or name another node")
	case size > nodes[i].Bytes:
		return fmt.Errorf("the node has %s and the pool needs %s; make the pool smaller", sizeText(nodes[i].Bytes), sizeText(size))
	}
	return nil
}

func bind(m []byte, node int) error {
	mask := make([]uint64, node/64+1)
	mask[node/64] = 1 << (node % 64)
	bits := 64*len(mask) + 1 // the kernel reads one fewer than it is told
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&m[0])), uintptr(len(m)),
		mpolBind, uintptr(unsafe.Pointer(&mask[0])), uintptr(bits), 0)
	switch errno {
	case 0:
		return nil
	case unix.EINVAL:
		return errors.New("this process may not use the node's memory; add the node to its cpuset.mems")
	case unix.EPERM:
		return errors.New("this process may not call mbind; in a container, add the SYS_NICE capability")
	}
	return fmt.Errorf("memory cannot be bound to the node (%w); use host", errno)
}

// procfs is where Linux describes the zones of each node.
var procfs = os.DirFS("/proc")

// hasMovableMemory reports whether some of a node is in ZONE_MOVABLE, or the system will not say.
func hasMovableMemory(node int) bool {
	text, err := fs.ReadFile(procfs, "zoneinfo")
	zone := regexp.MustCompile(fmt.Sprintf(`(?m)^Node %d, zone +Movable\n(?: .*\n)*? +present +[1-9]`, node))
	return err != nil || zone.Match(text)
}

// take looks before it touches, because the kernel answers a full node by killing a process.
func (m boundMemory) take(from, to int) error {
	info := topology.ReadMeminfo(topology.Sysfs, m.node)
	// The kernel keeps some of every node to itself, and can drop cached files.
	kept := min(max(info["MemTotal"]/64, 32<<20), 1<<30)
	free := max(info["MemFree"]+info["Active(file)"]+info["Inactive(file)"]-kept, 0)
	if to-from > free {
		return fmt.Errorf("the node has %s free and the pool needs %s more; free some of it, or make the pool smaller",
			sizeText(free), sizeText(to-from))
	}
	// Touched now, the pages count against the next pool that looks.
	for i := from; i < to; i += os.Getpagesize() {
		m.anonymous[i] = 0
	}
	return nil
}

// pageNodes counts by node an even sample of the pages of m. Those not in memory are left out.
func pageNodes(m []byte) (map[int]int, error) {
	pageSize := os.Getpagesize()
	pages := roundUp(len(m), pageSize) / pageSize
	if pages == 0 {
		return nil, nil
	}
	addresses := make([]uintptr, min(pages, samplePages))
	for i := range addresses {
		addresses[i] = uintptr(unsafe.Pointer(&m[i*pages/len(addresses)*pageSize]))
	}
	// Given no nodes to move to, move_pages answers with each page's node, or a negative errno.
	nodes := make([]int32, len(addresses))
	_, _, errno := unix.Syscall6(unix.SYS_MOVE_PAGES, 0, uintptr(len(addresses)),
		uintptr(unsafe.Pointer(&addresses[0])), 0, uintptr(unsafe.Pointer(&nodes[0])), 0)
	if errno != 0 {
		return nil, errno
	}
	counts := map[int]int{}
	for _, node := range nodes {
		if node >= 0 {
			counts[int(node)]++
		}
	}
	return counts, nil
}
