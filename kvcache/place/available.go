package place

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/divkv/divkv/internal/topology"
)

var (
	errNeedsLinux = errors.New("it needs Linux; use host or file:DIR")
	errNoNodes    = errors.New("this system shows no NUMA nodes; use host")
	errNoDAX      = errors.New("this machine has no DAX device")
)

// Status says whether a placement can be used here.
type Status struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Reason    string `json:"reason"` // why not; empty when it is available
}

// Available lists each kind of placement, and after its kind each node and DAX device, which it
// tries without touching their memory. gpuReason is why no GPU works, or nil if one does.
func Available(gpuReason error) []Status {
	noNodes, noDAX := errNoNodes, errNoDAX
	if runtime.GOOS != "linux" {
		noNodes, noDAX = errNeedsLinux, errNeedsLinux
	}
	t := topology.Describe()
	var nodes, devices []Status
	for _, n := range t.Nodes {
		nodes = append(nodes, status(fmt.Sprintf("numa:%d", n.ID), probe(openNUMA(n.ID, os.Getpagesize()))))
	}
	for _, d := range t.DAX {
		devices = append(devices, status("dax:"+d.Path, probeDAX(d)))
	}
	all := []Status{status("gpu", gpuReason), status("host", nil)}
	all = append(append(all, kindStatus("numa", nodes, noNodes)), nodes...)
	all = append(append(all, kindStatus("dax", devices, noDAX)), devices...)
	return append(all, status("file", nil), status("emulated", nil))
}

func status(name string, reason error) Status {
	if reason != nil {
		return Status{Name: name, Reason: reason.Error()}
	}
	return Status{Name: name, Available: true}
}

// kindStatus is available when any member is.
func kindStatus(name string, members []Status, none error) Status {
	for _, m := range members {
		if m.Available {
			return status(name, nil)
		}
	}
	if len(members) > 0 {
		return Status{Name: name, Reason: members[0].Name + ": " + members[0].Reason}
	}
	return status(name, none)
}

func probeDAX(d topology.DAXDevice) error {
	if d.Driver == "kmem" {
		return fmt.Errorf("its memory is system RAM; use numa:%d", d.Node)
	}
	return probe(openDAX(d.Path, os.Getpagesize()))
}

func probe(m memory, err error) error {
	if err != nil {
		return err
	}
	return m.close(0)
}
