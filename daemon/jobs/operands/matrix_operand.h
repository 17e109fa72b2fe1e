/* The ways in which a request gives a matrix. The caller releases each one that is made. */
#ifndef DAEMON_JOBS_OPERANDS_MATRIX_OPERAND_H
#define DAEMON_JOBS_OPERANDS_MATRIX_OPERAND_H

#include "daemon/jobs/operands/operands.h"

/* Refuses a job that has no `matrix`. */
enum status matrix_operand_check(const struct parameters *parameters, struct error *error);

/* Whether any of indptr, indices and values is given. */
bool csr_is_given(const struct parameters *parameters);

/* Refuses a CSR matrix that lacks a part, or whose shape is not 2-D. */
enum status csr_check(const struct parameters *parameters, struct error *error);

/* The parameters must have passed csr_check, and the operands must be loaded from them. It borrows their arrays. */
struct matrix_parts csr_parts(const struct parameters *parameters, const struct operands *operands);

/* A job's `matrix`: a stored one's name, a nested array or a CSR object. */
enum status matrix_operand_load(const struct resources *resources, const struct operand *operand, double deadline,
                                struct matrix **matrix, struct error *error);

#endif
