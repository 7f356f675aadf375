//! Gives an unrolled program its registers, and encodes it, in AVX2 or AVX-512.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::{
    lowering::{Operation, Program},
    unrolling::{Line, Source, unroll},
};
use crate::{maths::Splat, sum::LANES};

// The arguments of `Function`, where the System V convention puts them.
const PATTERN: Register = Register::RDI;
const FIRST_PANELS: Register = Register::RSI;
const CONSTANTS: Register = Register::RDX;
const SUMS: Register = Register::RCX;
const BLOCKS: Register = Register::R8;

/// The most vectors that are under way at once. More would not keep the CPU any busier.
const MAX_IN_FLIGHT: usize = 8;

/// The names of one set of instructions.
pub(super) struct InstructionSet {
    first_register: Register,
    registers: usize,
    vector_bytes: usize,
    load: Code,
    store: Code,
    code: fn(Operation) -> Code,
}

pub(super) const AVX2: InstructionSet = InstructionSet {
    first_register: Register::YMM0,
    registers: 16,
    vector_bytes: 32,
    load: Code::VEX_Vmovupd_ymm_ymmm256,
    store: Code::VEX_Vmovupd_ymmm256_ymm,
    code: |operation| match operation {
        Operation::Add => Code::VEX_Vaddpd_ymm_ymm_ymmm256,
        Operation::Subtract => Code::VEX_Vsubpd_ymm_ymm_ymmm256,
        Operation::Multiply => Code::VEX_Vmulpd_ymm_ymm_ymmm256,
        Operation::Divide => Code::VEX_Vdivpd_ymm_ymm_ymmm256,
        Operation::Sqrt => Code::VEX_Vsqrtpd_ymm_ymmm256,
        Operation::Greater => Code::VEX_Vmaxpd_ymm_ymm_ymmm256,
        Operation::And => Code::VEX_Vandpd_ymm_ymm_ymmm256,
        Operation::Or => Code::VEX_Vorpd_ymm_ymm_ymmm256,
        Operation::Xor => Code::VEX_Vxorpd_ymm_ymm_ymmm256,
    },
};

/// Logic is on integers, since AVX-512F has none on floats.
pub(super) const AVX512: InstructionSet = InstructionSet {
    first_register: Register::ZMM0,
    registers: 32,
    vector_bytes: 64,
    load: Code::EVEX_Vmovupd_zmm_k1z_zmmm512,
    store: Code::EVEX_Vmovupd_zmmm512_k1z_zmm,
    code: |operation| match operation {
        Operation::Add => Code::EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
        Operation::Subtract => Code::EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er,
        Operation::Multiply => Code::EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er,
        Operation::Divide => Code::EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er,
        Operation::Sqrt => Code::EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er,
        Operation::Greater => Code::EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae,
        Operation::And => Code::EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64,
        Operation::Or => Code::EVEX_Vporq_zmm_k1z_zmm_zmmm512b64,
        Operation::Xor => Code::EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64,
    },
};

/// The machine code of a [`Function`](super::Function), unless it needs more registers than there are.
pub(super) fn assemble(program: &Program, set: &InstructionSet) -> Option<Vec<u8>> {
    (1..=MAX_IN_FLIGHT).rev().find_map(|in_flight| {
        let lines = unroll(program, set.vector_bytes, in_flight);
        let registers = allocate(&lines, set)?;
        Some(encode(&lines, &registers, set).expect("each code gets the operands that it takes"))
    })
}

/// A register for each line's outcome. The first is left for operands that must be loaded.
fn allocate(lines: &[Line], set: &InstructionSet) -> Option<Vec<Register>> {
    let mut last_readers: Vec<usize> = (0..lines.len()).collect();
    for (reader, line) in lines.iter().enumerate() {
        for operand in line.operands {
            if let Source::Line(read) = operand {
                last_readers[read] = reader;
            }
        }
    }
    let mut kept_until = vec![0; set.registers];
    let claim = |(line, last_reader)| {
        let free = (1..set.registers).find(|&register| kept_until[register] <= line)?;
        kept_until[free] = last_reader;
        Some(set.first_register + free as u32)
    };
    last_readers.into_iter().enumerate().map(claim).collect()
}

fn encode(
    lines: &[Line],
    registers: &[Register],
    set: &InstructionSet,
) -> Result<Vec<u8>, IcedError> {
    let mut encoder = Encoder::new(64);
    let mut length = 0;
    let mut emit = |instruction: Instruction| {
        encoder.encode(&instruction, length).map(|bytes| length += bytes as u64)
    };
    for (&Line { operation, operands, store }, &out) in lines.iter().zip(registers) {
        let [a, b] = operands.map(|source| Place::of(source, registers));
        let a = match a {
            Place::Register(register) => register,
            Place::Memory(memory) => {
                emit(Instruction::with2(set.load, set.first_register, memory)?)?;
                set.first_register
            }
        };
        let code = (set.code)(operation);
        emit(match b {
            _ if operation == Operation::Sqrt => Instruction::with2(code, out, a),
            Place::Register(b) => Instruction::with3(code, out, a, b),
            Place::Memory(b) => Instruction::with3(code, out, a, b),
        }?)?;
        if let Some(offset) = store {
            emit(Instruction::with2(set.store, address(SUMS, offset), out)?)?;
        }
    }
    for (argument, bytes) in [(FIRST_PANELS, size_of::<Splat>()), (SUMS, size_of::<[f64; LANES]>())]
    {
        emit(Instruction::with2(Code::Add_rm64_imm32, argument, bytes as i32)?)?;
    }
    emit(Instruction::with1(Code::Dec_rm64, BLOCKS)?)?;
    emit(Instruction::with_branch(Code::Jne_rel32_64, 0)?)?;
    emit(Instruction::with(Code::VEX_Vzeroupper))?;
    emit(Instruction::with(Code::Retnq))?;
    Ok(encoder.take_buffer())
}

enum Place {
    Register(Register),
    Memory(MemoryOperand),
}

impl Place {
    fn of(source: Source, registers: &[Register]) -> Self {
        match source {
            Source::Line(line) => Self::Register(registers[line]),
            Source::Pattern(offset) => Self::Memory(address(PATTERN, offset)),
            Source::FirstPanel => Self::Memory(address(FIRST_PANELS, 0)),
            Source::Constants(offset) => Self::Memory(address(CONSTANTS, offset)),
        }
    }
}

fn address(base: Register, offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, offset as i64)
}
