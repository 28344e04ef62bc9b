package textfile

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
)

const (
	// maxDecompressed is the most that one gzip stream may hold.
	maxDecompressed = 16 << 30
	// maxExpansion is how many times its own size a gzip stream may hold. Real logs stay far below it,
	// and it stops a bomb long before maxDecompressed would.
	maxExpansion = 250
	// freeExpansion is how much any stream may hold, however small it is.
	freeExpansion = 32 << 20
)

// Decompress unpacks source if it is gzip, and passes it on otherwise.
func Decompress(source io.Reader) (io.Reader, error) {
	counted := &countingReader{source: source}
	buffered := bufio.NewReader(&stickyReader{source: counted})
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	unpacked, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("reading its gzip header: %w", err)
	}
	return &boundedInflater{packed: counted, unpacked: countingReader{source: unpacked}}, nil
}

type boundedInflater struct {
	packed   *countingReader
	unpacked countingReader
}

func (b *boundedInflater) Read(buffer []byte) (int, error) {
	if b.unpacked.count > min(maxDecompressed, max(freeExpansion, maxExpansion*b.packed.count)) {
		return 0, fmt.Errorf("%w: gzip may unpack to %d times its size and to %s at most; unpack it first if you trust it",
			ErrTooLarge, maxExpansion, Size(maxDecompressed))
	}
	return b.unpacked.Read(buffer)
}

type countingReader struct {
	source io.Reader
	count  int64
}

func (c *countingReader) Read(buffer []byte) (int, error) {
	n, err := c.source.Read(buffer)
	c.count += int64(n)
	return n, err
}

// stickyReader repeats its source's first error, which bufio.Reader reports only once.
type stickyReader struct {
	source io.Reader
	err    error
}

func (s *stickyReader) Read(buffer []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.source.Read(buffer)
	}
	return n, s.err
}
