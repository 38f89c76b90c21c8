// One line of inline assembly, with its destination first, in both AT&T's syntax and Intel's. They
// list operands in opposite orders, so under -masm=intel a bare line would compute something else.
#pragma once

#define QK_ASM2(name, to, a) name " {" a ", " to "|" to ", " a "}\n\t"
#define QK_ASM3(name, to, a, b) name " {" b ", " a ", " to "|" to ", " a ", " b "}\n\t"
