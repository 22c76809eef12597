// Included once in each instruction set's namespace. This code calls no library function:
// in an unoptimized build such a call would be neither inlined nor optimized.

struct Isa {};

// Each group stands on those before it.
#include <sconce/kernels/vector/operations.inc>
// Steps on a few vectors
#include <sconce/kernels/vector/finish.inc>
#include <sconce/kernels/vector/softmax.inc>
#include <sconce/kernels/vector/update_rules.inc>
// Plain loops
#include <sconce/kernels/vector/classification.inc>
#include <sconce/kernels/vector/image.inc>
#include <sconce/kernels/vector/layout.inc>
#include <sconce/kernels/vector/pixels.inc>
#include <sconce/kernels/vector/product.inc>
#include <sconce/kernels/vector/update.inc>
// Users of products
#include <sconce/kernels/vector/sequences.inc>
#include <sconce/kernels/vector/tiles.inc>
// Windows
#include <sconce/kernels/vector/convolution.inc>
#include <sconce/kernels/vector/sweeps.inc>
#include <sconce/kernels/vector/winograd.inc>
// Users of windows
#include <sconce/kernels/vector/channels.inc>
#include <sconce/kernels/vector/depthwise.inc>
#include <sconce/kernels/vector/packing.inc>
#include <sconce/kernels/vector/pooling.inc>
