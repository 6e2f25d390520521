"""The one table of the properties that a function or a module may have, and what eqsel does about each.

A property is written `name` or `name=value`. One that the table does not list is refused by `eqsel compile`, and
makes `eqsel opt` leave the function alone.
"""

import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import Literal, NamedTuple

from ..errors import UnsupportedError

Place = Literal["keyword", "attribute", "feature", "metadata", "module flag"]


class Property(NamedTuple):
    place: Place
    name: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.name}={self.value}" if self.value else self.name


class Treatment(Enum):
    HARMLESS = "It is a promise or a hint, or is about something that eqsel's functions never do."
    HONOURED = "The reader passes it on, and the code obeys it or the target refuses the function."
    WHOLE_ONLY = "It is harmless or honoured in a whole function, but inline assembly would defeat it."
    INLINE_ONLY = "It concerns the frame or the symbol, so it holds where LLVM still writes those."
    KERNEL_ONLY = "It is honoured or harmless in a GPU kernel, and holds where LLVM still writes the frame."


_X86_EXTENSIONS = r"""
    64bit adx aes (amx|avx)[-\w.]* bmi2? ccmp cf cldemote clflushopt clwb clzero cmov cmpccxadd crc32 cx(8|16) egpr
    enqcmd evex512 f16c fma4? fsgsbase fxsr gfni hreset invpcid (wide)?kl lwp lzcnt mmx mov(be|dir64b|diri|rs) mwaitx
    ndd nf pclmul pconfig pku popcnt ppx prefetchi prfchw ptwrite push2pop2 raoint rd(pid|pru|rnd|seed) rtm sahf
    serialize sgx sha\d* shstk sm[34] ss?se[\d.a]* tbm tsxldtrk uintr usermsr vaes vpclmulqdq waitpkg wbnoinvd x87 xop
    xsave\w* zu"""
_ARM_EXTENSIONS = r"""
    v[89][.\d]*[ar] altnzcv bf16 brbe bti ccdp ccidx ccpp cmpbr complxnum cpa crc crypto cssc d128 dit dotprod ete
    f(32|64)mm f8\w+ faminmax flagm fmv fp-armv8 fp16fml fp8\w* fpac fprcvt fptoint fullfp16 gcs hbc i8mm ite jsconv
    ls64 ls(e|e128|e2|fe|ui) lut mops mte neon occmo outline-atomics pauth(-lr)? pcdphint perfmon pops predres rand
    ras(v2)? rcpc[-\w]* rdm sb sme[-\w]* spe(-eef)? specres2? specrestrict ssbs s?sve[-\w]* the tlbiw tme trbe wfxt
    am amvs chk clrbhb ecv fgt hcx lor mec mpam\w* nv pan(-rwv)? rme sel2 tlb-rmi tracev8.4 uaops vh xs"""
_RISCV_EXTENSIONS = r"[imafdqcbvh] (experimental-)?[zsx][a-z\d]+ experimental relax save-restore unaligned-\w+-mem"
_GPU_EXTENSIONS = (
    r"ptx\d+ sm_\d+[af]? [-\w]+-insts?(-\w+)? atomic-[-\w]+ dpp gws image-insts s-memrealtime sramecc cumode"
)

TABLE: dict[Place, dict[Treatment, str]] = {
    "keyword": {
        Treatment.HARMLESS: r"""
            dso_local (local_)?unnamed_addr personality addrspace=0
            x86_64_sysvcc x86_(std|fast|this)callcc ptx_device""",
        Treatment.HONOURED: r"""
            private internal (weak|linkonce)(_odr)? available_externally hidden protected section=.* align=\d+
            comdat=any fastcc""",
        Treatment.KERNEL_ONLY: "amdgpu_kernel ptx_kernel",
        Treatment.INLINE_ONLY: r"""
            \w+cc cc\d* aarch64_\w*vector_pcs riscv_vls_cc.* amdgpu_gfx dll(im|ex)port
            comdat=.* partition=.* prefix prologue""",
    },
    "attribute": {
        Treatment.HARMLESS: r"""
            noundef nonnull noext returned captures=.* readnone readonly writeonly writable initializes=.* immarg
            dereferenceable_or_null=.* dead_on_(unwind|return).* alloc(align|ptr|kind=.*|size=.*) alloc-family=.*
            memory=.* mustprogress willreturn no(free|sync|recurse|unwind|return|callback|merge|duplicate|inline)
            nocreateundeforpoison nodivergencesource speculatable convergent null_pointer_is_valid
            alwaysinline inlinehint cold hot optsize minsize optdebug optforfuzzing nonlazybind (no)?builtin
            no-builtin.* no-jump-tables.* no-inline-line-tables disable-tail-calls=.* (no|skip)profile
            (use-sample-profile|profile-sample-accurate|sample-profile-suffix-elision-policy)(=.*)?
            (no-(infs|nans|signed-zeros)|unsafe|approx-func)-fp-math=.* no-trapping-math=.* less-precise-fpmad=.*
            reciprocal-estimates=.* correctly-rounded-divide-sqrt-fp-math=.* use-soft-float=false
            ssp sspstrong stack-protector-buffer-size=.* safestack shadowcallstack hw-shadow-stack stackrealign
            guarded-control-stack no-stack-arg-probe warn-stack-size=.* trap-func-name=.* fmv-features.*
            nosanitize_\w+ disable_sanitizer_instrumentation patchable-function-entry=0 zero-call-used-regs=skip
            tune-cpu=.* prefer-vector-width=.* uniform-work-group-size.* amdgpu-no-[-\w]+ amdgpu-agpr-alloc=.*
            amdgpu-(flat-work-group-size|max-num-workgroups|waves-per-eu)=.* amdgpu-(ieee|dx10-clamp)=true
            alignstack=(8|16)""",
        Treatment.HONOURED: r"""
            zeroext signext sret=.* noalias align=\d+ dereferenceable=\d+ range=.* nofpclass=.*
            target-cpu=.* target-features.* min-legal-vector-width=\d+ vscale_range=.* uwtable(=a?sync)?
            denormal-fp-math(-f32)?=ieee(,ieee)? frame-pointer=(all|none|reserved|non-leaf(-no-reserve)?) noredzone
            probe-stack=inline-asm stack-probe-size=(4096|8192|16384|32768|65536) nocf_check
            branch-target-enforcement(=true|=false)? sign-return-address=(none|non-leaf|all)
            sign-return-address-key=[ab]_key""",
        Treatment.WHOLE_ONLY: r"""
            optnone noimplicitfloat sanitize_(address|hwaddress|memory|thread|type|memtag|numerical_stability)
            denormal-fp-math(-f32)?=(ieee|preserve-sign|positive-zero|dynamic)(,[-\w]+)?""",
        Treatment.KERNEL_ONLY: r"""
            by(val|ref)=.* nvvm\.(maxntid|reqntid)=\d+(,\d+){0,2} nvvm\.(minctasm|maxnreg)=\d+ nvvm\.grid_constant""",
        Treatment.INLINE_ONLY: r"""
            inreg nest swift(self|error|async) alignstack=\d+ sspreq split-stack probe-stack=.*
            stack-probe-size=.* returns_twice fn_ret_thunk_extern zero-call-used-regs=.* branch-protection-pauth-lr
            patchable-function.* instrument-function-.* fentry-call=.* m(nop|record)-mcount xray-.*
            function-instrument=.* ptrauth-.* implicit-section-name=.*""",
    },
    "feature": {
        Treatment.HARMLESS: rf"""
            \+({"|".join(f"{_X86_EXTENSIONS} {_ARM_EXTENSIONS} {_RISCV_EXTENSIONS} {_GPU_EXTENSIONS}".split())})
            \+retpoline[-\w]* \+harden-sls-(ijmp|blr|nocomdat) \+tagged-globals \+tpidr\w*-el\d \+reserve-x18""",
        Treatment.HONOURED: r"-.* \+wavefrontsize(32|64)",
        Treatment.WHOLE_ONLY: r"\+reserve-[rx]\d+ \+strict-align \+execute-only",
        Treatment.INLINE_ONLY: r"\+harden-sls-ret(br)? \+call-saved-x\d+",
    },
    "metadata": {
        Treatment.HARMLESS: r"""
            dbg DIAssignID prof unpredictable annotation srcloc llvm\.(loop|access\.group|mem\.parallel_loop_access)
            tbaa(\.struct)? alias\.scope noalias(\.addrspace)? invariant\.(load|group) nontemporal range nonnull noundef
            align dereferenceable(_or_null)? nofpclass captures fpmath nosanitize type callees callback heapallocsite
            memprof callsite section_prefix PGOFuncName amdgpu\.[\w.]+ inline_history mmra""",
        Treatment.KERNEL_ONLY: r"kernel_arg_\w+ reqd_work_group_size",
        Treatment.INLINE_ONLY: r"kcfi_type func_sanitize callee_type alloc_token",
    },
    "module flag": {
        Treatment.HARMLESS: r"""
            wchar_size=.* PI[CE].Level=.* Code.Model=[0-3] Large.Data.Threshold=.* SmallDataLimit=.* uwtable=.*
            frame-pointer=.* direct-access-external-data=.* SemanticInterposition=.* RtLibUseGOT=.* MaxTLSAlign=.*
            Dwarf.Version=.* DWARF64=.* Debug.Info.Version=.* debug-info-assignment-tracking=.* SDK.Version=.*
            ThinLTO=.* EnableSplitLTOUnit=.* UnifiedLTO=.* Virtual.Function.Elim=.* ProfileSummary=.* CG.Profile=.*
            CSProfileSummary=.* EnableValueProfiling=.*
            nosanitize_\w+=.* stack-protector-guard.* openmp(-device)?=.* SkipRaxSetup=.*
            indirect_branch_cs_prefix=.* riscv-isa=.* target-abi=lp64d cf-branch-label-scheme=unlabeled
            sign-return-address-(all|with-bkey)=.* branch-protection-pauth-lr=0 ptrauth-[-\w]+=0
            probe-stack=.* stack-probe-size=.* no-stack-arg-probe=.* nvvm-reflect-[-\w]+=.*
            amdhsa_code_object_version=[456]00 amdgpu_(printf_kind|hostcall)=.*""",
        Treatment.HONOURED: r"""
            cf-protection-(branch|return)=\d branch-target-enforcement=\d sign-return-address=\d
            guarded-control-stack=\d""",
        Treatment.INLINE_ONLY: r"""
            target-abi=.* kcfi.* cfi-.* CFI.Canonical.Jump.Tables=.* Cross-DSO.CFI=.* function_return_thunk_extern=.*
            override-stack-alignment=.* cf-branch-label-scheme=.* branch-protection-pauth-lr=.* ptrauth-.*
            aarch64-elf-pauthabi-.*""",
    },
}
"""Each entry is a list of regular expressions. A property has the first treatment that matches the whole of it."""

_CAUSES = {
    r"\w+_kernel": "it marks a kernel entry point, which only `eqsel compile` takes, and only for a GPU",
    r"\w*cc\d*|\w+_pcs|amdgpu_gfx|interrupt.*|no_calle[er]_saved_registers": "the calling convention is not C's",
    "strictfp": "it comes of -ftrapping-math, -frounding-math or FENV_ACCESS",
    "optnone": "it comes of -O0",
    r"sanitize_\w+|func_sanitize|kcfi.*": "it comes of -fsanitize",
    "instrument-function.*|fentry-call.*": "it comes of -pg or -finstrument-functions",
    "denormal-fp-math.*": "it comes of flushing denormals",
    r"\+reserve-.*": "it comes of -ffixed-REGISTER",
    "Code Model=.*": "it comes of -mcmodel",
}


@lru_cache(maxsize=1 << 12)
def treatment(property_: Property) -> Treatment | None:
    """Returns None for a property that the table does not list."""
    for how, patterns in TABLE[property_.place].items():
        if re.fullmatch("|".join(patterns.split()), str(property_), re.S):
            return how
    return None


def check(properties: Iterable[Property], *, inline: bool = False, kernel: bool = False) -> None:
    """Raises UnsupportedError unless eqsel may write the whole function, or with `inline` put assembly inside it."""
    barred = {None, Treatment.WHOLE_ONLY if inline else Treatment.INLINE_ONLY}
    if not inline and not kernel:
        barred.add(Treatment.KERNEL_ONLY)
    for property_ in properties:
        if treatment(property_) in barred:
            causes = [f": {cause}" for pattern, cause in _CAUSES.items() if re.fullmatch(pattern, str(property_))]
            raise UnsupportedError(
                f"the {property_.place} {str(property_)[:80]!r} is not supported{''.join(causes[:1])}"
            )
