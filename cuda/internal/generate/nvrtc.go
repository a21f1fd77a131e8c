//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"
)

// nvrtc is NVIDIA's run-time compiler. Each function returns 0 for success.
type nvrtc struct {
	create           func(program *uintptr, text, name string, headers int32, texts, names []*byte) int32
	build            func(program uintptr, count int32, options []*byte) int32
	logSize, ptxSize func(program uintptr, size *uintptr) int32
	log, ptx         func(program uintptr, text []byte) int32
	destroy          func(program *uintptr) int32
}

func loadNVRTC(folder string) (*nvrtc, error) {
	// NVRTC opens its built-ins by bare name, which finds a library that is loaded already.
	var library uintptr
	for _, name := range []string{"libnvrtc-builtins.so.12.0", "libnvrtc.so.12"} {
		var err error
		if library, err = purego.Dlopen(filepath.Join(folder, name), purego.RTLD_NOW); err != nil {
			return nil, err
		}
	}
	n := new(nvrtc)
	for name, function := range map[string]any{
		"nvrtcCreateProgram": &n.create, "nvrtcCompileProgram": &n.build, "nvrtcDestroyProgram": &n.destroy,
		"nvrtcGetProgramLogSize": &n.logSize, "nvrtcGetProgramLog": &n.log, "nvrtcGetPTXSize": &n.ptxSize, "nvrtcGetPTX": &n.ptx,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	return n, nil
}

// compile returns a program's PTX. A warning is a failure.
func (n *nvrtc) compile(name, text string, headers map[string]string, options []string) (string, error) {
	var names, texts, flags []*byte
	for name, text := range headers {
		names, texts = append(names, cString(name)), append(texts, cString(text))
	}
	for _, option := range options {
		flags = append(flags, cString(option))
	}
	var program uintptr
	if status := n.create(&program, text, name, int32(len(names)), texts, names); status != 0 {
		return "", fmt.Errorf("NVRTC refused %s with status %d", name, status)
	}
	defer n.destroy(&program)
	read := func(size func(uintptr, *uintptr) int32, get func(uintptr, []byte) int32) string {
		var length uintptr
		size(program, &length)
		text := make([]byte, length+1)
		get(program, text)
		return strings.TrimRight(string(text), "\x00")
	}
	status := n.build(program, int32(len(flags)), flags)
	if log := read(n.logSize, n.log); status != 0 || log != "" {
		return "", fmt.Errorf("%s compiled with status %d:\n%s", name, status, log)
	}
	return read(n.ptxSize, n.ptx), nil
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
