package blob

import (
	"errors"
	"io"
	"io/fs"
	"sync"
)

// A download is the body of a request, which ends when it is closed.
type download struct {
	request *request
	body    io.ReadCloser
}

func (d download) Read(p []byte) (int, error) {
	d.request.progress()
	n, err := d.body.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, d.request.fail(err)
}

func (d download) Close() error {
	defer d.request.end()
	return d.body.Close()
}

// An upload reads parts end to end, without joining them.
type upload struct {
	request *request
	size    int64

	mu     sync.Mutex // net/http may go on reading after a request has failed
	parts  [][]byte
	offset int64
}

func newUpload(r *request, parts [][]byte) *upload {
	u := &upload{request: r, parts: parts}
	for _, part := range parts {
		u.size += int64(len(part))
	}
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.offset == u.size {
		return 0, io.EOF
	}
	skip := u.offset
	for _, part := range u.parts {
		if skip < int64(len(part)) {
			n := copy(p, part[skip:])
			u.offset += int64(n)
			u.request.progress()
			return n, nil
		}
		skip -= int64(len(part))
	}
	return 0, fs.ErrClosed
}

// Seek lets the client send the body a second time.
func (u *upload) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.offset = 0
	return 0, nil
}

// release gives the parts back to their owner, who may reuse or unmap them.
func (u *upload) release() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts = nil
}
