// Package zipfile reads and writes ZIP files of millions of entries.
//
// Package archive/zip does not serve here. It holds some 300 bytes for each
// entry before its caller can refuse one, and it hides the offsets and local
// headers that show whether another program would read a file differently.
package zipfile

import "encoding/binary"

var le = binary.LittleEndian

// A file unpacks to at most unpackedAllowance plus maxRatio times its size. A
// [Reader] refuses a file over that, and a [Writer] never writes one.
const (
	unpackedAllowance = 64 << 20
	maxRatio          = 256
)

// MaxUnpacked returns how many bytes a file of a size may unpack to.
func MaxUnpacked(size int64) int64 { return unpackedAllowance + maxRatio*size }

// The records of PKWARE's APPNOTE.TXT, section 4.3, and the lengths of their fixed parts.
const (
	localSignature      = "PK\x03\x04"
	descriptorSignature = "PK\x07\x08"
	centralSignature    = "PK\x01\x02"
	end64Signature      = "PK\x06\x06"
	locatorSignature    = "PK\x06\x07"
	endSignature        = "PK\x05\x06"

	localLength   = 30
	centralLength = 46
	end64Length   = 56
	locatorLength = 20
	endLength     = 22
)

const (
	methodStore   = 0
	methodDeflate = 8

	flagsEncrypted = 1<<0 | 1<<6 | 1<<13
	flagDescriptor = 1 << 3 // the checksum and the sizes follow the data

	extraZip64       = 0x0001
	extraUnicodePath = 0x7075

	// A field with one of these values has its real one in a ZIP64 record.
	max16 = 1<<16 - 1
	max32 = 1<<32 - 1
)

// An Entry is where a file's content lies in the ZIP file.
type Entry struct {
	// Size is the length of the content.
	Size int64

	offset int64 // of the local header, until a Reader has checked that; then of the content
	packed int64
	crc    uint32
	method uint16
	flags  uint16
}
